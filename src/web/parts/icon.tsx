import type { ReactNode } from "react";

const RING = "M8 1.75a6.25 6.25 0 1 0 0 12.5a6.25 6.25 0 1 0 0-12.5";

/** Strokes on a grid of 16. Each state has a shape of its own, so that none depends on its colour. */
const PATHS = {
  Succeeded: `${RING}M5.25 8.25l2 2l3.5-4`,
  Failed: "M3.5 2h9L14 3.5v9L12.5 14h-9L2 12.5v-9zM5.75 5.75l4.5 4.5m0-4.5l-4.5 4.5",
  Error: "M8 1.75L14.75 13.75H1.25zM8 6.5v3m0 2v.1",
  Running: "M8 1.75A6.25 6.25 0 1 1 1.75 8M8 7a1 1 0 1 0 0 2a1 1 0 1 0 0-2",
  Pending: `${RING}M8 4.75V8l2.25 1.5`,
  Suspended: `${RING}M6.5 5.75v4.5m3-4.5v4.5`,
  Unstarted: RING,
  Skipped: "M3 4l4 4l-4 4M9 4l4 4l-4 4",
  Omitted: `${RING}M3.75 12.25l8.5-8.5`,
  search: "M7 2.25a4.75 4.75 0 1 0 0 9.5a4.75 4.75 0 1 0 0-9.5M10.5 10.5L14 14",
  lock: "M3.25 7.25h9.5v6.5h-9.5zM5.25 7.25v-2.5a2.75 2.75 0 0 1 5.5 0v2.5",
  box: "M2 2.75h12v3H2zM3 5.75v7.5h10v-7.5M6.5 8.5h3",
  chevron: "M6 4l4 4l-4 4",
  close: "M4 4l8 8m0-8l-8 8",
  copy: "M5.75 5.75h8v8h-8zM10.25 3.5V2.25h-8v8H3.5",
  check: "M3 8.5l3.25 3.25L13 4.5",
  plus: "M8 3.5v9M3.5 8h9",
  minus: "M3.5 8h9",
  fit: "M2.5 6V2.5H6M10 2.5h3.5V6M13.5 10v3.5H10M6 13.5H2.5V10",
  widen: "M9.5 2.5h4v4M6.5 13.5h-4v-4M13.5 2.5L9.5 6.5M2.5 13.5l4-4",
  theme: `${RING}v12.5M8 5.5l2.75-2.75M8 9l4.75-4.75M8 12.5l6-6`,
  stop: "M3.75 3.75h8.5v8.5h-8.5z",
  terminate: "M8 1.75V8M4.5 3.75a5.5 5.5 0 1 0 7 0",
  resume: "M4.75 2.75L13 8l-8.25 5.25z",
  retry: "M13.5 8A5.5 5.5 0 1 1 12 4.25L13.5 5.75M13.5 2.25v3.5H10",
  delete: "M2.5 4.25h11M6 4.25v-2h4v2M4 4.25l.5 9.5h7l.5-9.5",
};

export type IconName = keyof typeof PATHS;

export function Icon({ name }: { name: IconName }): ReactNode {
  return (
    <svg className={`icon icon-${name}`} viewBox="0 0 16 16" aria-hidden="true">
      <path d={PATHS[name]} />
    </svg>
  );
}

export function IconButton(props: { icon: IconName; label: string; onClick: () => void }): ReactNode {
  return (
    <button type="button" className="icon-button" aria-label={props.label} title={props.label} onClick={props.onClick}>
      <Icon name={props.icon} />
    </button>
  );
}
