// Who fetches and saves a step's files. It must be able to use them, and ask for no more than the step itself may.
import type { Container, PodSpec } from "../../../model/manifest/schema/kubernetes.ts";

const IMAGE_UID = 65532;

export interface Identity {
  readonly securityContext: Container["securityContext"];
  /** Neither the step's user nor above file permissions, so files pass between them only if they are open to all. */
  readonly isStranger: boolean;
}

export function identityFor(spec: PodSpec, step: Container): Identity {
  const { capabilities, ...own } = step.securityContext ?? {};
  const { runAsUser, runAsGroup, runAsNonRoot, seLinuxOptions } = { ...spec.securityContext, ...own };
  const isConfined = capabilities?.drop?.some((name) => /^(ALL|(CAP_)?DAC_OVERRIDE)$/i.test(name)) ?? false;
  // A step that names no user may well be root. Only root can then write to its volumes and read what it leaves.
  const uid = runAsUser ?? (runAsNonRoot || isConfined ? IMAGE_UID : 0);
  return {
    isStranger: runAsUser === undefined && uid !== 0,
    securityContext: {
      runAsUser: uid,
      runAsGroup,
      runAsNonRoot: uid !== 0,
      seLinuxOptions,
      allowPrivilegeEscalation: false,
      readOnlyRootFilesystem: true,
      capabilities: { drop: ["ALL"], ...(uid === 0 && !isConfined && { add: ["DAC_OVERRIDE"] }) },
      seccompProfile: spec.securityContext?.seccompProfile ?? { type: "RuntimeDefault" },
    },
  };
}
