import { type ReactNode, useLayoutEffect, useState } from "react";
import { IconButton } from "./icon.tsx";

const KEY = "wakeless-theme";

/** The system's choice holds until it is overruled, and again once the two agree. */
export function ThemeSwitch(): ReactNode {
  const [choice, setChoice] = useState(() => localStorage.getItem(KEY) ?? "");
  useLayoutEffect(() => {
    document.documentElement.style.colorScheme = choice;
    localStorage.setItem(KEY, choice);
  }, [choice]);
  const toggle = (): void => {
    const other = matchMedia("(prefers-color-scheme: dark)").matches ? "light" : "dark";
    setChoice(choice === other ? "" : other);
  };
  return <IconButton icon="theme" label="Switch between light and dark" onClick={toggle} />;
}
