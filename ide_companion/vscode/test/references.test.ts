import assert from "node:assert/strict";
import { test } from "node:test";
import { type Place, placeOfLink, referenceInCode, splitAtReferences } from "../src/shared/references";

const at = (path: string, line?: number, rest: Partial<Place> = {}) => ({ path, ...(line && { line }), ...rest });
const referencesIn = (text: string) => splitAtReferences(text).filter((part) => part.reference);

const FORMS: [string, Place][] = [
  ["app.py:12", at("app.py", 12)],
  ["src/app.py:12:5", at("src/app.py", 12, { column: 5 })],
  ["src/app.py:12-20", at("src/app.py", 12, { lastLine: 20 })],
  ["src/app.py:12–20", at("src/app.py", 12, { lastLine: 20 })],
  ["src/app.py:L12-L20", at("src/app.py", 12, { lastLine: 20 })],
  ["src/app.py#L12", at("src/app.py", 12)],
  ["src/app.py#L12C3-L20C1", at("src/app.py", 12, { column: 3, lastLine: 20 })],
  ["src/app.py (line 12)", at("src/app.py", 12)],
  ["src/app.py (lines 12-20)", at("src/app.py", 12, { lastLine: 20 })],
  ["src/app.py, line 12", at("src/app.py", 12)],
  ["src/app.py at lines 12 to 20", at("src/app.py", 12, { lastLine: 20 })],
  ["src/app.ts(12,5)", at("src/app.ts", 12, { column: 5 })],
  ["./src/app.py:12", at("./src/app.py", 12)],
  ["../lib/app.py:12", at("../lib/app.py", 12)],
  ["~/app.py:12", at("~/app.py", 12)],
  ["/home/me/app.py:12", at("/home/me/app.py", 12)],
  ["C:\\shop\\app.py:12:5", at("C:\\shop\\app.py", 12, { column: 5 })],
  ["c:/shop/app.py:12", at("c:/shop/app.py", 12)],
  ["file:///home/me/my%20app.py#L12", at("/home/me/my app.py", 12)],
  ["file:///c%3A/shop/app.py:12", at("c:/shop/app.py", 12)],
  ["file:///C:/shop/app.py", at("C:/shop/app.py")],
  ["app/(shop)/[id]/page.tsx:12", at("app/(shop)/[id]/page.tsx", 12)],
  [".github/workflows/ci.yml:12", at(".github/workflows/ci.yml", 12)],
  ["données/été.PY:12", at("données/été.PY", 12)],
];

for (const [text, place] of FORMS) {
  test(`${text} is a link in prose, in backticks and as a link's target`, () => {
    const reference = { place, certain: true };
    for (const prose of [text, `See ${text}.`, `It fails (${text}), then`, `Error:${text}: bad`]) {
      assert.deepEqual(referencesIn(prose), [{ text, reference }], prose);
      assert.equal(
        splitAtReferences(prose).reduce((all, part) => all + part.text, ""),
        prose,
      );
    }
    assert.deepEqual(referenceInCode(text), reference);
    assert.deepEqual(placeOfLink(text), place);
  });
}

for (const text of [
  "localhost:8080",
  "redis:6379",
  "127.0.0.1:8080",
  "[::1]:8080",
  "12:30",
  "2026/01/02 12:30:45",
  "16:9",
  "v1.2.3:4",
  "https://example.com/app.py:12",
  "file://server/share/app.py",
  "\\\\server\\share\\app.py:12",
  "//server/share/app.py:12",
  "range(1,5)",
]) {
  test(`${text} is no link`, () => {
    assert.deepEqual(referencesIn(`Try ${text} now`), []);
    assert.equal(referenceInCode(text), undefined);
  });
}

for (const text of ["example.com:8080", "db.internal:5432", "os.path", "Math.max(1,2)", "cart.py", "Makefile:3"]) {
  test(`${text} is a link only if there is such a file`, () => {
    assert.equal(referencesIn(text)[0]?.reference?.certain, false);
    assert.equal(referenceInCode(text)?.certain, false);
  });
}

test("backticks may hold spaces or a test's name, and the line may follow them", () => {
  assert.deepEqual(referenceInCode("my notes/to do.txt:3"), { place: at("my notes/to do.txt", 3), certain: false });
  assert.deepEqual(referenceInCode("tests/test_a.py::test_it[1]")?.place, at("tests/test_a.py"));
  assert.deepEqual(referenceInCode("app.py", " (line 12) has it")?.place, at("app.py", 12));
  assert.deepEqual(referenceInCode("app.py", ":12")?.place, at("app.py", 12));
});

test("a Python traceback gives its line", () => {
  assert.deepEqual(
    referencesIn('  File "/shop/app.py", line 12, in total')[0]?.reference?.place,
    at("/shop/app.py", 12),
  );
});

test("a link's target is decoded, and is no file if it has a scheme", () => {
  assert.deepEqual(placeOfLink("my%20notes.md#usage"), at("my notes.md"));
  for (const href of ["https://example.com", "command:workbench.action.quit", "#usage", "%5C%5Cserver%5Ca.py"]) {
    assert.equal(placeOfLink(href), undefined, href);
  }
});

test("a long run of anything is left as it is", () => {
  for (const unit of ["a", ".", "a/", "./", "[a]/", "(a)\\", "(", ":1", " "]) {
    const text = unit.repeat(20_000);
    assert.deepEqual(splitAtReferences(text), [{ text }]);
    assert.equal(referenceInCode(text), undefined);
  }
});
