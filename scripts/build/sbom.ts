// A CycloneDX bill of materials, since a scanner cannot tell what a bundle holds.
// It has no timestamp and no serial number, so that one source always gives the same file.
import { SPDX } from "@cyclonedx/cyclonedx-library";
import own from "../../package.json" with { type: "json" };
import type { BundledPackage, CompiledIn } from "./bundled-packages.ts";

type Release = Pick<BundledPackage, "name" | "version" | "license">;

function npmPurlOf({ name, version }: Release): string {
  return `pkg:npm/${name.replace("@", "%40")}@${encodeURIComponent(version)}`;
}

function githubPurlOf({ repository, tag }: CompiledIn): string {
  return `pkg:github/${repository}@${tag}`;
}

function componentOf({ name, version, license }: Release, purl: string): object {
  const single = SPDX.isSupportedSpdxId(license) ? { id: license } : { name: license };
  const licenses = [license.includes(" ") ? { expression: license } : { license: single }];
  return { type: "library", "bom-ref": purl, name, version, purl, licenses };
}

export function sbomOf(packages: readonly BundledPackage[]): object {
  return {
    bomFormat: "CycloneDX",
    specVersion: "1.6",
    version: 1,
    metadata: { component: { ...componentOf(own, npmPurlOf(own)), type: "application" } },
    components: packages.flatMap((each) => [
      { ...componentOf(each, npmPurlOf(each)), hashes: [{ alg: "SHA-512", content: each.sha512 }] },
      ...each.compiledIn.map((project) => ({
        ...componentOf(project, githubPurlOf(project)),
        cpe: `cpe:2.3:a:${project.cpe}:${project.version}:*:*:*:*:*:*:*`,
      })),
    ]),
    dependencies: [
      { ref: npmPurlOf(own), dependsOn: packages.map(npmPurlOf) },
      ...packages
        .filter(({ compiledIn }) => compiledIn.length > 0)
        .map((each) => ({ ref: npmPurlOf(each), dependsOn: each.compiledIn.map(githubPurlOf) })),
    ],
  };
}
