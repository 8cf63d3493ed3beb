import { type ReactNode, useState } from "react";
import type { SignInWays } from "../server/protocol.ts";
import { useAnswer } from "./data/hooks.ts";
import { setToken, useWasRefused } from "./data/token.ts";
import { Notice } from "./parts/notice.tsx";

const WHERE_FROM: Record<NonNullable<SignInWays["token"]>, ReactNode> = {
  ui: (
    <>
      Open the address that <code>wakeless ui</code> printed, or paste it here. Each start makes a new token.
    </>
  ),
  server: (
    <>
      Paste the address that <code>wakeless server</code> printed, or the value of its{" "}
      <code>WAKELESS_SERVER_TOKEN</code>.
    </>
  ),
  kubernetes: (
    <>
      Paste a Kubernetes token, such as one from <code>kubectl create token</code>.
    </>
  ),
};

export function TokenPage(): ReactNode {
  const [text, setText] = useState("");
  const wasRefused = useWasRefused();
  const ways = useAnswer<SignInWays>("/sign-in").value;
  return (
    <main>
      <Notice
        icon="lock"
        title={
          wasRefused
            ? "That token is not valid"
            : ways?.sso
              ? "Sign in to see the runs"
              : "The dashboard needs its token"
        }
      >
        {ways?.sso && (
          <p>
            <a
              className="button primary"
              href={`/oauth2/redirect?${new URLSearchParams({ redirect: location.pathname + location.search }).toString()}`}
            >
              Sign in
            </a>
          </p>
        )}
        {ways?.token && <p>{WHERE_FROM[ways.token]}</p>}
        {ways?.token && (
          <form
            className="inline-form"
            onSubmit={(event) => {
              event.preventDefault();
              setToken(text.trim().replace(/^.*#token=|^Bearer /, ""));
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
        )}
      </Notice>
    </main>
  );
}
