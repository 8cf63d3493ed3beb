import { type ReactNode, useState } from "react";
import { setToken, useWasRefused } from "./data/token.ts";
import { Notice } from "./parts/notice.tsx";

export function TokenPage(): ReactNode {
  const [text, setText] = useState("");
  const wasRefused = useWasRefused();
  return (
    <main>
      <Notice icon="lock" title={wasRefused ? "That token is not valid" : "The dashboard needs its token"}>
        <p>
          Open the address that <code>wakeless ui</code> printed, or paste it here. Each start makes a new token.
        </p>
        <form
          className="inline-form"
          onSubmit={(event) => {
            event.preventDefault();
            setToken(text.trim().replace(/^.*#token=/, ""));
          }}
        >
          <input
            type="password"
            aria-label="Address or token"
            placeholder="Address or token"
            autoComplete="off"
            autoFocus
            required
            value={text}
            onChange={(event) => setText(event.target.value)}
          />
          <button className="button primary">Open</button>
        </form>
      </Notice>
    </main>
  );
}
