// The frame around every view, and which view an address means.
import type { ReactNode } from "react";
import { Link, Route, Switch, useLocation } from "wouter";
import type { Place } from "../server/protocol.ts";
import { AuditPage } from "./audit/audit-page.tsx";
import { useAnswer } from "./data/hooks.ts";
import { useNeedsToken, useToken } from "./data/token.ts";
import { Boundary, Notice, Stale } from "./parts/notice.tsx";
import { ThemeSwitch } from "./parts/theme.tsx";
import { RunPage } from "./run/run-page.tsx";
import { RunsPage } from "./runs/runs-page.tsx";
import { TokenPage } from "./token-page.tsx";

const CHECK_MS = 10_000;

export function App(): ReactNode {
  const token = useToken();
  return useNeedsToken() ? <TokenPage /> : <Shell key={token} />;
}

function Shell(): ReactNode {
  const [location] = useLocation();
  const isAudit = location === "/audit";
  const place = useAnswer<Place>("/place").value;
  const { error: trouble } = useAnswer(place?.context && !isAudit ? "/check" : undefined, undefined, CHECK_MS);

  return (
    <>
      <header className="top-bar">
        <Link href="/" className="brand">
          <img src="/icon.svg" alt="" />
          Wakeless
        </Link>
        <nav aria-label="Sections">
          <Link href="/" aria-current={isAudit ? undefined : "page"}>
            Runs
          </Link>
          <Link href="/audit" aria-current={isAudit ? "page" : undefined}>
            Audit
          </Link>
        </nav>
        <span className="place clip" title={place?.description}>
          {place?.description}
        </span>
        <ThemeSwitch />
      </header>
      <main>
        <Stale error={trouble} />
        <Boundary resetKey={location}>
          <Switch>
            <Route path="/">
              <RunsPage place={place} />
            </Route>
            <Route path="/audit">{place && <AuditPage place={place} />}</Route>
            <Route path="/runs/:namespace/:name/:view?">
              {({ namespace, name, view }) => (
                <RunPage key={`${namespace}/${name}`} run={{ namespace, name }} view={view} place={place} />
              )}
            </Route>
            <Route>
              <Notice icon="search" title="There is no such page">
                <Link href="/">See all runs</Link>
              </Notice>
            </Route>
          </Switch>
        </Boundary>
      </main>
    </>
  );
}
