import { annotateAdditions } from "../../model/manifest/annotate-additions.ts";
import { type DataMap, isDataMap } from "../../model/manifest/data.ts";

/** Argo's own definitions make the API server drop the fields that we add to the format, but never an annotation. */
export function withAdditionsAnnotated(object: DataMap): DataMap {
  const { spec, annotations } = annotateAdditions(object.spec);
  const metadata = isDataMap(object.metadata) ? object.metadata : {};
  if (Object.keys(annotations).length === 0) return { ...object, spec };
  const written = isDataMap(metadata.annotations) ? metadata.annotations : {};
  return { ...object, spec, metadata: { ...metadata, annotations: { ...written, ...annotations } } };
}
