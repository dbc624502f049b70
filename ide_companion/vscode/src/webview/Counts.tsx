/** The lines added and removed, each after a space. A count of none is left out. */
export function Counts({ added, removed }: { added: number; removed: number }) {
  return (
    <>
      {added > 0 && <ins> +{added}</ins>}
      {removed > 0 && <del> −{removed}</del>}
    </>
  );
}
