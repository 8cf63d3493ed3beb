// Other people's text, and ways to copy it.
import { type ReactNode, useEffect, useState } from "react";
import type { NamedValue } from "../../views/details.ts";
import { printable } from "../../views/printable.ts";
import { IconButton } from "./icon.tsx";

const COPIED_MS = 1500;

export function CopyButton({ label, text }: { label: string; text: () => string }): ReactNode {
  const [isCopied, setCopied] = useState(false);
  const copy = async (): Promise<void> => {
    // It is likely to be pasted into a terminal.
    await navigator.clipboard.writeText(printable(text()));
    setCopied(true);
    setTimeout(() => setCopied(false), COPIED_MS);
  };
  return <IconButton icon={isCopied ? "check" : "copy"} label={label} onClick={() => void copy()} />;
}

export function Command({ children }: { children: string }): ReactNode {
  return (
    <span className="command">
      <code>{printable(children)}</code>
      <CopyButton label="Copy the command" text={() => children} />
    </span>
  );
}

/** Our own sentences mark commands and fields with backticks. */
export function Prose({ children }: { children: string }): ReactNode {
  return printable(children)
    .split(/`([^`\n]+)`/)
    .map((part, index) => (index % 2 === 1 ? <code key={index}>{part}</code> : part));
}

export function Values({ title, values }: { title: string; values: readonly NamedValue[] }): ReactNode {
  if (values.length === 0) return undefined;
  return (
    <section className="values" aria-label={title}>
      <h3>{title}</h3>
      <dl>
        {values.map(({ name, value }, index) => (
          <div key={index}>
            <dt>{name}</dt>
            <dd>{value === "" ? <span className="muted">empty</span> : printable(value)}</dd>
          </div>
        ))}
      </dl>
    </section>
  );
}

export function Links({ links }: { links: readonly NamedValue[] }): ReactNode {
  if (links.length === 0) return undefined;
  return (
    <section className="values" aria-label="Links">
      <h3>Links</h3>
      {links.map(({ name, value }, index) => (
        <p key={index}>
          <a href={value} target="_blank" rel="noreferrer">
            {printable(name)}
          </a>
        </p>
      ))}
    </section>
  );
}

export function useTitle(title: string): void {
  useEffect(() => {
    document.title = `${title} · Wakeless`;
  }, [title]);
}
