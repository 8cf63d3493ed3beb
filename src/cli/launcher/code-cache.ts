// V8's compiled form of the command, in a file. Compiling it afresh takes longer than a short run does.
//
// V8 trusts what it is given, and crashes on anything else. So the file ends with a checksum of its content, the source
// and the Node that made it, and one that is torn, or is for another build, is passed over.
import { closeSync, fstatSync, openSync, readFileSync, rmSync, statSync, writeFileSync } from "node:fs";
import { crc32 } from "node:zlib";

const CHECKSUM_BYTES = 4;
const WRITABLE_BY_OTHERS = 0o022;

function checksumOf(code: Buffer, source: Buffer): Buffer {
  // Two builds of one version can differ in what V8 assumes.
  const node = `${process.version} ${process.platform} ${process.arch} ${statSync(process.execPath).size}`;
  const checksum = Buffer.alloc(CHECKSUM_BYTES);
  checksum.writeUInt32BE(crc32(code, crc32(source, crc32(node))));
  return checksum;
}

/** It is code that we will run, so with `owner` it counts only if nobody else can have written it. */
export function readCodeCache(path: string, source: Buffer, owner?: number): Buffer | undefined {
  let fd: number | undefined;
  try {
    fd = openSync(path, "r");
    const { uid, mode } = fstatSync(fd);
    if (owner !== undefined && (uid !== owner || mode & WRITABLE_BY_OTHERS)) return undefined;
    const content = readFileSync(fd);
    const code = content.subarray(0, -CHECKSUM_BYTES);
    return checksumOf(code, source).equals(content.subarray(-CHECKSUM_BYTES)) ? code : undefined;
  } catch {
    return undefined;
  } finally {
    if (fd !== undefined) closeSync(fd);
  }
}

export function writeCodeCache(path: string, source: Buffer, code: Buffer): void {
  try {
    rmSync(path, { force: true });
    writeFileSync(path, Buffer.concat([code, checksumOf(code, source)]), { flag: "wx", mode: 0o600 });
  } catch {
    // The next command is slower, and that is all.
  }
}
