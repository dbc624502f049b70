/** Moving the cursor from change to change, through all of the files and round again. */

import * as vscode from "vscode";
import type { Changes } from "./changes";
import type { Diffs } from "./diffs";

export async function goToChange(changes: Changes, diffs: Diffs, step: 1 | -1): Promise<void> {
  const editor = vscode.window.activeTextEditor;
  if (editor && moveWithin(editor, diffs, step)) return;
  const here = editor && diffs.fileAt(editor.document.uri);
  const files = changes.files.filter((file) => file === here || file.hunks.length || file.omitted);
  const place = here ? files.indexOf(here) + step : Math.min(step, 0);
  const file = files.at(place % files.length) ?? changes.files[0];
  if (file) await diffs.open(file, { hunk: Math.min(step, 0), asDiff: isDiffInFront() });
}

export function isDiffInFront(): boolean {
  return vscode.window.tabGroups.activeTabGroup.activeTab?.input instanceof vscode.TabInputTextDiff;
}

/** False if the editor has no more changes that way. */
function moveWithin(editor: vscode.TextEditor, diffs: Diffs, step: 1 | -1): boolean {
  const { line } = editor.selection.active;
  const starts = diffs.hunksIn(editor.document).map((placed) => placed.start);
  const target = step > 0 ? starts.find((start) => start > line) : starts.findLast((start) => start < line);
  if (target === undefined) return false;
  editor.selection = new vscode.Selection(target, 0, target, 0);
  editor.revealRange(editor.selection, vscode.TextEditorRevealType.InCenterIfOutsideViewport);
  void vscode.commands.executeCommand("workbench.action.focusActiveEditorGroup");
  return true;
}
