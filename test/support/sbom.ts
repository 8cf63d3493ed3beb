// Holds an SBOM against CycloneDX's schema, and against what a bundler other than the build's finds in the sources.
import { readFileSync } from "node:fs";
import { Spec, Validation } from "@cyclonedx/cyclonedx-library";
import { build } from "esbuild";
import { expect } from "vitest";

async function bundledPackages() {
  const { metafile } = await build({
    entryPoints: ["src/cli/main.ts", "src/library/index.ts", "src/web/main.tsx"],
    bundle: true,
    external: ["proxy-agent"],
    write: false,
    outdir: "unused",
    platform: "node",
    loader: { ".sh": "text" },
    metafile: true,
    logLevel: "error",
  });
  const inputs = Object.values(metafile.outputs).flatMap((output) => Object.entries(output.inputs));
  const files = inputs.filter(([, { bytesInOutput }]) => bytesInOutput > 0).map(([file]) => file);
  const paths = new Set(files.flatMap((file) => /^.*node_modules\/(?:@[^/]+\/)?[^/]+/.exec(file) ?? []));
  const { packages } = JSON.parse(readFileSync("package-lock.json", "utf8"));
  return [...paths].map((path) => ({ name: path.split("node_modules/").at(-1), ...packages[path] }));
}

let bundled: ReturnType<typeof bundledPackages> | undefined;

export async function expectCompleteSbom(text: string) {
  expect(await new Validation.JsonStrictValidator(Spec.Version.v1dot6).validate(text)).toBeNull();

  const { components } = JSON.parse(text);
  const packages = await (bundled ??= bundledPackages());
  expect(packages.length).toBeGreaterThan(50);
  for (const { name, version, license, integrity } of packages) {
    const purl = `pkg:npm/${name.replace("@", "%40")}@${version}`;
    expect(
      components.filter((component) => component.purl === purl),
      purl,
    ).toMatchObject([
      {
        name,
        version,
        licenses: [{ license: expect.toBeOneOf([{ id: [license].flat()[0] }, { name: license }]) }],
        hashes: [{ alg: "SHA-512", content: Buffer.from(integrity.replace("sha512-", ""), "base64").toString("hex") }],
      },
    ]);
  }
}
