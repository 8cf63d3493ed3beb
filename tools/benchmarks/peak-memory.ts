const PEAK = /^peak memory: (\d+) KiB$/m;

/** For Node's `--import`. It makes a process say what the agent says by itself. */
export const REPORTER =
  "data:text/javascript,process.on('exit', () => console.error(`peak memory: ${process.resourceUsage().maxRSS} KiB`))";

/** Prints the peak that `output` tells of, and fails the benchmark unless it is under the limit. */
export function reportPeak(subject: string, output: string, limitMb: number): void {
  const megabytes = (Number(PEAK.exec(output)?.[1]) * 1024) / 1e6;
  const isWithinLimit = megabytes < limitMb;
  console.log(`${subject.padEnd(32)}${megabytes.toFixed(0)} MB${isWithinLimit ? "" : `, not under ${limitMb} MB`}`);
  if (!isWithinLimit) process.exitCode = 1;
}
