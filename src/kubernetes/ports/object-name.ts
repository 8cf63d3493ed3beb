/** Whether an object could have this name. One that could not is best never sent, as it may not fit a path or a selector. */
export function isObjectName(name: string): boolean {
  return /^[a-z\d][a-z\d.-]{0,252}$/.test(name);
}
