// What stands in for content that is missing, late or out of reach.
import { Component, type ReactNode } from "react";
import { messageOf } from "../../util/errors.ts";
import { Icon, type IconName } from "./icon.tsx";

export function Notice({ icon, title, children }: { icon: IconName; title: string; children?: ReactNode }): ReactNode {
  return (
    <div className="notice">
      <Icon name={icon} />
      <h2>{title}</h2>
      {children}
    </div>
  );
}

/** In place of an answer that has not come. */
export function Awaiting({ what, error }: { what: string; error: string | undefined }): ReactNode {
  if (error === undefined) {
    return (
      <p className="notice loading" role="status">
        Reading {what}…
      </p>
    );
  }
  return (
    <Notice icon="Error" title={`Cannot read ${what}`}>
      <p role="alert">{error}</p>
      <p className="muted">This page keeps trying.</p>
    </Notice>
  );
}

export function Banner({ className = "", children }: { className?: string; children: ReactNode }): ReactNode {
  return (
    <p className={`banner ${className}`} role="alert">
      <Icon name="Error" />
      <span>{children}</span>
    </p>
  );
}

/** Above an answer that is no longer kept up to date. */
export function Stale({ error }: { error: string | undefined }): ReactNode {
  if (error === undefined) return undefined;
  return (
    <Banner className="stale">
      <strong>Not up to date.</strong> {error}
    </Banner>
  );
}

interface BoundaryProps {
  readonly resetKey: string;
  readonly children: ReactNode;
}

/** A bug in one view leaves the way to the others. */
export class Boundary extends Component<BoundaryProps, { fault?: string | undefined }> {
  override state: { fault?: string | undefined } = {};

  static getDerivedStateFromError(error: unknown): { fault: string } {
    return { fault: messageOf(error) };
  }

  override componentDidUpdate({ resetKey }: BoundaryProps): void {
    if (this.state.fault !== undefined && resetKey !== this.props.resetKey) this.setState({ fault: undefined });
  }

  override render(): ReactNode {
    if (this.state.fault === undefined) return this.props.children;
    return (
      <Notice icon="Error" title="This view could not be drawn">
        <p role="alert">{this.state.fault}</p>
      </Notice>
    );
  }
}
