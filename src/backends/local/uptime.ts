/** A clock that is never set. `performance.now()` would do, but its first use loads ten of Node's modules. */
export function uptimeMs(): number {
  return process.uptime() * 1000;
}
