/** A session's choices, such as its mode and model. */

import type * as acp from "@agentclientprotocol/sdk";
import * as vscode from "vscode";

export interface Picker {
  id: string;
  name: string;
  value: string;
  choices: acp.SessionConfigSelectOption[];
}

export function pickersOf(options: acp.SessionConfigOption[]): Picker[] {
  return options
    .filter((option) => option.type === "select")
    .map(({ id, name, currentValue, options }) => ({
      id,
      name,
      value: currentValue,
      choices: options.flatMap((option) => ("group" in option ? option.options : [option])),
    }));
}

export function currentName({ choices, value }: Picker): string {
  return choices.find((choice) => choice.value === value)?.name ?? value;
}

export async function pick(picker: Picker): Promise<string | undefined> {
  const items = picker.choices.map(({ name, description, value }) => ({
    label: name,
    description: description ?? undefined,
    iconPath: new vscode.ThemeIcon(value === picker.value ? "check" : "blank"),
    value,
  }));
  return (await vscode.window.showQuickPick(items, { placeHolder: picker.name }))?.value;
}
