import { useState } from "preact/hooks";

/** An image whose bytes came with the message. It is small until it is pressed. */
export function Picture({ source, label = "Image" }: { source: string; label?: string }) {
  const [large, setLarge] = useState(false);
  const [broken, setBroken] = useState<string>();
  if (broken === source) return <span class="muted">[{label}, which cannot be shown]</span>;
  return (
    <button type="button" class="picture" aria-expanded={large} onClick={() => setLarge(!large)}>
      <img src={source} alt={label} onError={() => setBroken(source)} />
    </button>
  );
}
