/** References to files, such as `src/app.ts:12`, in the forms that models and compilers write them. Pure. */

/** A place in a file. The path is as it was written, and the numbers count from 1. */
export interface Place {
  path: string;
  line?: number;
  column?: number;
  lastLine?: number;
}

export interface Reference {
  place: Place;
  /** Its form alone shows that it means a file. Otherwise, as with `os.path`, it does only if there is such a file. */
  certain: boolean;
}

const LETTER = String.raw`\p{L}\p{M}\p{N}_`;
const NAME = `[${LETTER}.@+~$%-]`;
/** Web frameworks name folders `[id]` and `(group)`. */
const FOLDER = String.raw`(?:${NAME}+|\[\[?[\w.-]+\]\]?|\([\w.-]+\))[/\\]`;
const ROOT = String.raw`(?:file://(?:localhost)?(?=/))?(?:/?[A-Za-z]:[/\\]|/)?`;
const PATH_IN_PROSE = new RegExp(
  String.raw`(?<!${NAME}|[/\\]|[\])](?=[/\\]))${ROOT}(?:${FOLDER})*${NAME}*[${LETTER}]`,
  "gu",
);
/** With spaces too, but never a network share, which Windows would contact just to see whether it is there. */
const WHOLE_PATH = new RegExp(String.raw`^${ROOT}(?![/\\\s])[^:*?"<>|\n]+$`, "u");

const LINES = String.raw`lines? (?<line>\d+)(?:(?: ?[-–] ?| to )(?<lastLine>\d+))?(?:, col(?:umn)? (?<column>\d+))?`;
const POSITIONS = [
  String.raw`:L?(?<line>\d+)(?::(?<column>\d+))?(?:[-–]L?(?<lastLine>\d+)(?::\d+)?)?`,
  String.raw`#L(?<line>\d+)(?:C(?<column>\d+))?(?:[-:]L?(?<lastLine>\d+)(?:C\d+)?)?`,
  String.raw`\((?<line>\d+)(?:, ?(?<column>\d+))?\)`,
  String.raw` ?\(${LINES}\)`,
  `"?,? (?:on |at )?${LINES}`,
].map((form) => new RegExp(String.raw`${form}(?!\w|\.\d)`, "iy"));

const EXTENSION = /\.[A-Za-z]\w*$/;
const WELL_KNOWN_NAME = /^(?:[A-Z]\w*file|README|LICENSE)$/;
/** Only these make a link to a file that is not there. `example.com:8080` has the same form. */
const SOURCE_EXTENSION = new RegExp(
  String.raw`\.(?:[cm]?[jt]sx?|pyi?|go|rs|rb|php|java|kts?|scala|swift|dart|lua|exs?|cs|[ch](?:pp)?|cc|sh|sql|vue|svelte` +
    "|html|s?css|json|ya?ml|toml|xml|ini|md|rst|txt)$",
  "i",
);
const MAX_PATH = 1000;

/** Prose, cut into plain text and references, each with the text that it stands for. */
export function splitAtReferences(text: string): { text: string; reference?: Reference }[] {
  const parts = [];
  let done = 0;
  for (const { 0: path, index } of text.matchAll(PATH_IN_PROSE)) {
    if (index < done || path.length > MAX_PATH || !looksLikeAFile(path)) continue;
    const { length, ...position } = positionAt(text, index + path.length);
    if (position.line === undefined && !EXTENSION.test(path) && !path.startsWith("file:")) continue;
    const end = index + path.length + length;
    const reference = referenceTo(path, position);
    if (reference) {
      parts.push({ text: text.slice(done, index) }, { text: text.slice(index, end), reference });
      done = end;
    }
  }
  return [...parts, { text: text.slice(done) }].filter((part) => part.text);
}

/** What a code span refers to, if that is all that it holds. The text after it may give the line. */
export function referenceInCode(code: string, after = ""): Reference | undefined {
  const [path, position] = withoutPosition(code.replace(/::[\w:[\]-]+$/, "")); // as pytest names a test
  if (!looksLikeAFile(path)) return undefined;
  const { length: _, ...following } = positionAt(after, 0);
  return referenceTo(path, position.line ? position : following);
}

/** Where a Markdown link leads, if that is a file. */
export function placeOfLink(href: string): Place | undefined {
  const [path, position] = withoutPosition(href);
  const bare = path.replace(/[#?].*/, "");
  return referenceTo(bare.startsWith("file:") ? bare : decoded(bare), position)?.place;
}

type Position = Omit<Place, "path">;

function referenceTo(written: string, position: Position): Reference | undefined {
  const isUri = written.startsWith("file:");
  const path = isUri ? decoded(written.replace(/^file:\/\/(?:localhost)?(?=\/)/, "")) : written;
  if (path.length > MAX_PATH || !WHOLE_PATH.test(path)) return undefined;
  const isSource = SOURCE_EXTENSION.test(path) && !path.includes(" ");
  return {
    place: { path: path.replace(/^\/(?=[A-Za-z]:)/, ""), ...position },
    certain: isUri || (isSource && position.line !== undefined),
  };
}

function looksLikeAFile(path: string): boolean {
  return EXTENSION.test(path) || WELL_KNOWN_NAME.test(path) || (/[/\\]/.test(path) && /\p{L}/u.test(path));
}

function withoutPosition(text: string): [path: string, position: Position] {
  for (const { index } of text.slice(0, MAX_PATH).matchAll(/[:#(, ]/g)) {
    const { length, ...position } = positionAt(text, index);
    if (length && index + length === text.length) return [text.slice(0, index), position];
  }
  return [text, {}];
}

function positionAt(text: string, index: number): Position & { length: number } {
  for (const form of POSITIONS) {
    form.lastIndex = index;
    const found = form.exec(text);
    if (!found) continue;
    const numbers = Object.entries(found.groups ?? {}).filter(([, digits]) => digits);
    return { ...Object.fromEntries(numbers.map(([name, digits]) => [name, Number(digits)])), length: found[0].length };
  }
  return { length: 0 };
}

export function decoded(text: string): string {
  try {
    return decodeURIComponent(text);
  } catch {
    return text;
  }
}
