/** Fix, Explain and Change: prompts that begin in the editor, from a problem or a selection. */

import * as vscode from "vscode";
import { selectionOf } from "../chat/mentions";
import type { Prompt } from "../shared/messages";

const MAX_PROBLEMS = 20;
const { QuickFix, RefactorRewrite, Empty } = vscode.CodeActionKind;

interface Subject {
  document: vscode.TextDocument;
  selection: vscode.Range;
}

/** A code action names its subject. A menu passes the file's URI, and the palette nothing: both mean the selection. */
type Argument = Subject | vscode.Uri | undefined;

export function registerActions(ask: (prompt: Prompt) => Promise<unknown>): vscode.Disposable {
  const commands = Object.entries({ fix, explain, change }).map(([name, promptFor]) =>
    vscode.commands.registerCommand(`acpServer.${name}`, async (argument: Argument) => {
      const editor = argument && "document" in argument ? argument : vscode.window.activeTextEditor;
      const prompt = editor && (await promptFor({ document: editor.document, selection: editor.selection }));
      if (prompt) await ask(prompt);
    }),
  );
  const provider = vscode.languages.registerCodeActionsProvider({ scheme: "file" }, { provideCodeActions });
  return vscode.Disposable.from(provider, ...commands);
}

function provideCodeActions(
  document: vscode.TextDocument,
  selection: vscode.Range,
  { diagnostics, triggerKind }: vscode.CodeActionContext,
): vscode.CodeAction[] {
  const action = (name: string, title: string, kind: vscode.CodeActionKind) => {
    const command = { title, command: `acpServer.${name}`, arguments: [{ document, selection }] };
    return Object.assign(new vscode.CodeAction(title, kind), { command });
  };
  const actions = diagnostics.some(isProblem) ? [action("fix", "Fix with acp-server", QuickFix)] : [];
  // Only when asked, or every selection would light the bulb.
  if (!selection.isEmpty && triggerKind === vscode.CodeActionTriggerKind.Invoke) {
    actions.push(action("change", "Change with acp-server…", RefactorRewrite));
    actions.push(action("explain", "Explain with acp-server", Empty));
  }
  return actions;
}

function fix({ document, selection }: Subject): Prompt | undefined {
  const all = vscode.languages.getDiagnostics(document.uri).filter(isProblem);
  const within = (range: vscode.Range) => all.filter((problem) => problem.range.intersection(range));
  const exact = within(selection);
  const problems = (exact.length ? exact : within(wholeLines(document, selection))).slice(0, MAX_PROBLEMS);
  if (!problems.length) return void vscode.window.showInformationMessage("There is no problem on this line.");
  const range = problems.map((problem) => problem.range).reduce((a, b) => a.union(b));
  return [
    { type: "text", text: `Fix ${problems.length > 1 ? "these problems" : "this problem"} in ` },
    selectionOf({ document, selection: wholeLines(document, range) }).block,
    { type: "text", text: problems.map((problem) => `\n${describe(problem)}`).join("") },
  ];
}

function explain(subject: Subject): Prompt {
  return [{ type: "text", text: "Explain " }, selectionOf(subject).block];
}

async function change(subject: Subject): Promise<Prompt | undefined> {
  const { label, block } = selectionOf(subject); // now, since the user may type while the box is open
  const wish = await vscode.window.showInputBox({ prompt: `What should change in ${label}?`, ignoreFocusOut: true });
  if (!wish?.trim()) return undefined;
  return [{ type: "text", text: "Change " }, block, { type: "text", text: `\n${wish.trim()}` }];
}

function isProblem({ severity }: vscode.Diagnostic): boolean {
  return severity !== vscode.DiagnosticSeverity.Hint;
}

function wholeLines(document: vscode.TextDocument, { start, end }: vscode.Range): vscode.Range {
  return document.validateRange(new vscode.Range(start.line, 0, end.line, Number.MAX_SAFE_INTEGER));
}

/** A message can quote the file, and an `@path` in a prompt would attach that path, so the sign is escaped. */
function describe({ range, message, source, code }: vscode.Diagnostic): string {
  const rule = [source, typeof code === "object" ? code.value : code].filter(Boolean).join(" ");
  return `Line ${range.start.line + 1}: ${message}${rule && ` (${rule})`}`.replace(/(?<=[\s([])@/g, "\\@");
}
