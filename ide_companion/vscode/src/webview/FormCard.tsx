import type { Form } from "../shared/messages";
import { type Field, fieldsOf, valuesOf } from "./fields";
import { send } from "./host";
import { useKeptAnswers } from "./keptAnswers";
import { Markdown } from "./Markdown";
import { Steady } from "./Steady";

export function FormCard({ id, message, schema }: Form) {
  const fields = fieldsOf(schema);
  const form = useKeptAnswers(id);
  return (
    <form
      ref={form}
      class="panel asking"
      onInput={({ currentTarget }) => send({ type: "typing", id, text: wordsIn(currentTarget, fields) })}
      onSubmit={(event) => {
        event.preventDefault();
        send({ type: "submit", id, values: valuesOf(fields, new FormData(event.currentTarget)) });
      }}
    >
      <Markdown text={message} />
      {fields.map((field) => (
        <fieldset key={field.name}>
          <legend>{field.title ?? field.name}</legend>
          {field.description && field.description !== message && <p class="muted">{field.description}</p>}
          {field.choices.length || field.type === "boolean" ? <Ticks {...field} /> : <Entry {...field} />}
        </fieldset>
      ))}
      <Steady>
        <button type="submit" class="primary">
          Submit
        </button>
        <button type="button" class="secondary" onClick={() => send({ type: "submit", id })}>
          Skip
        </button>
      </Steady>
    </form>
  );
}

/** The options that the user ticked, and then what they typed. */
function wordsIn(form: HTMLFormElement, fields: Field[]): string {
  const ticks = [...form.querySelectorAll<HTMLInputElement>("input:checked")].filter((tick) => !tick.defaultChecked);
  const titles = ticks.map(({ name, value }) => {
    const field = fields.find((field) => field.name === name);
    return field?.choices.find((choice) => choice.const === value)?.title ?? field?.title ?? name;
  });
  const boxes = form.querySelectorAll<HTMLInputElement>("fieldset > input");
  return [...titles, ...[...boxes].flatMap(({ value }) => value.trim() || [])].join("\n");
}

function Ticks({ name, type, required, choices, default: preset }: Field) {
  const presets = [preset].flat().map(String);
  const offered: Field["choices"] = type === "boolean" ? [{ const: "true", title: "Yes" }] : choices;
  return (
    <>
      {offered.map((choice) => {
        const input = { name, value: choice.const, defaultChecked: presets.includes(choice.const) };
        return (
          // biome-ignore lint/a11y/noLabelWithoutControl: either branch is the control
          <label key={choice.const}>
            {type === "string" ? (
              <input type="radio" required={required} {...input} />
            ) : (
              <input type="checkbox" {...input} />
            )}
            <span>
              {choice.title} <small class="muted">{choice.description}</small>
            </span>
          </label>
        );
      })}
    </>
  );
}

function Entry(field: Field) {
  const { name, type, required, title, minimum, maximum, minLength, maxLength } = field;
  const input = { name, required, "aria-label": title ?? name, defaultValue: String(field.default ?? "") };
  if (type === "number" || type === "integer") {
    const step = type === "integer" ? 1 : "any";
    return <input type="number" step={step} min={minimum ?? undefined} max={maximum ?? undefined} {...input} />;
  }
  return <input type="text" minLength={minLength ?? undefined} maxLength={maxLength ?? undefined} {...input} />;
}
