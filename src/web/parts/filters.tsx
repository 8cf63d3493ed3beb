// Filters whose values are kept in the address.
import { type ReactNode, useRef } from "react";
import { Link } from "wouter";
import { addressWith, replaceQuery, useQuery } from "../data/query.ts";
import { Icon } from "./icon.tsx";
import { useShortcut } from "./keys.ts";

export function SearchField({ label }: { label: string }): ReactNode {
  const input = useRef<HTMLInputElement>(null);
  useShortcut("/", () => input.current?.select());
  return (
    <label className="search">
      <Icon name="search" />
      <input
        ref={input}
        type="search"
        aria-label={label}
        placeholder={label}
        spellCheck={false}
        value={useQuery().get("q") ?? ""}
        onChange={(event) => replaceQuery({ q: event.target.value })}
      />
      <kbd>/</kbd>
    </label>
  );
}

interface ChoiceProps {
  /** The key in the address. */
  readonly name: string;
  /** The empty value is the default. */
  readonly choices: readonly { value: string; label: string; count: number }[];
}

export function Choice({ name, choices }: ChoiceProps): ReactNode {
  const current = useQuery().get(name) ?? "";
  return (
    <nav className="choice" aria-label={`Filter by ${name}`}>
      {choices.map(({ value, label, count }) => (
        <Link key={value} href={addressWith({ [name]: value })} aria-current={value === current}>
          {label} <span className="number muted">{count.toLocaleString("en")}</span>
        </Link>
      ))}
    </nav>
  );
}
