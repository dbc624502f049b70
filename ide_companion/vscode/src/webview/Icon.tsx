export function Icon({ name, label }: { name: string; label?: string }) {
  const classes = `codicon codicon-${name}${name === "loading" ? " codicon-modifier-spin" : ""}`;
  return <span class={classes} role="img" aria-label={label} title={label} aria-hidden={!label} />;
}

export function IconButton(props: { icon: string; label: string; disabled?: boolean; onClick(): void }) {
  const { icon, label, ...rest } = props;
  return (
    <button type="button" class="quiet" aria-label={label} title={label} {...rest}>
      <Icon name={icon} />
    </button>
  );
}
