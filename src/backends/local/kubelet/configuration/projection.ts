// The files of a configMap, secret, downwardAPI or projected volume.
import type { Volume } from "../../../../model/manifest/schema/kubernetes.ts";
import { type AdmittedPod, downwardValue } from "./downward.ts";
import type { DataKind, Supplied } from "./supplied.ts";

const DEFAULT_MODE = 0o644;

export interface ProjectedFile {
  readonly path: string;
  readonly content: Buffer | string;
  readonly mode: number;
}

type KeySource = Omit<NonNullable<Volume["configMap"]>, "defaultMode">;

/** Undefined for a volume of another kind. */
export function projectedFilesOf(volume: Volume, pod: AdmittedPod, supplied: Supplied): ProjectedFile[] | undefined {
  const { configMap, secret, downwardAPI, projected } = volume;
  const settings = configMap ?? secret ?? downwardAPI ?? projected;
  if (settings === undefined) return undefined;
  const { defaultMode = DEFAULT_MODE } = settings;

  const filesOfKeys = (kind: DataKind, source: KeySource | undefined): ProjectedFile[] => {
    if (source === undefined) return [];
    if (!source.items?.length) {
      return [...supplied.dataOf(kind, source)].map(([path, content]) => ({ path, content, mode: defaultMode }));
    }
    return source.items.flatMap(({ key, path, mode = defaultMode }) => {
      const content = supplied.valueAt(kind, { ...source, key });
      return content === undefined ? [] : [{ path, content, mode }];
    });
  };
  const sources = projected?.sources ?? [
    { configMap, downwardAPI, secret: secret && { ...secret, name: secret.secretName } },
  ];
  return sources.flatMap((source) => [
    ...filesOfKeys("ConfigMap", source.configMap),
    ...filesOfKeys("Secret", source.secret),
    ...(source.downwardAPI?.items ?? []).map(({ path, mode = defaultMode, ...reference }) => ({
      path,
      mode,
      content: downwardValue(pod, reference),
    })),
  ]);
}
