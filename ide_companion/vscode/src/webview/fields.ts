/** A form's schema as fields to draw, and what was entered as the answer. */

import type * as acp from "@agentclientprotocol/sdk";
import type { FormValues } from "../shared/messages";

export type Field = { name: string; type: string; required: boolean; choices: acp.EnumOption[] } & Omit<
  acp.StringPropertySchema & acp.NumberPropertySchema,
  "default"
> & { default?: unknown };

type Choices = { enum?: string[] | null; oneOf?: acp.EnumOption[] | null; anyOf?: acp.EnumOption[] };

export function fieldsOf({ properties, required }: acp.ElicitationSchema): Field[] {
  return Object.entries(properties ?? {}).map(([name, property]) => {
    const source = ("items" in property ? property.items : property) as Choices;
    const choices = source.oneOf ?? source.anyOf ?? source.enum?.map((value) => ({ const: value, title: value })) ?? [];
    return { ...property, name, choices, required: required?.includes(name) ?? false };
  });
}

export function valuesOf(fields: Field[], entered: FormData): FormValues {
  return Object.fromEntries(
    fields.flatMap(({ name, type, required }): [string, FormValues[string]][] => {
      const all = entered.getAll(name).map(String);
      if (type === "boolean") return [[name, all.length > 0]];
      if (type === "array") return all.length || required ? [[name, all]] : [];
      return all[0] ? [[name, type === "number" || type === "integer" ? Number(all[0]) : all[0]]] : [];
    }),
  );
}
