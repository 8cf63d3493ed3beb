export const REGISTRY = { host: "127.0.0.1", port: 5000 } as const;

/** The controller's `images` setting that sends every look-up to the test cluster's registry. */
export const STAND_IN_IMAGE_SETTINGS = { mirrors: { "*": `http://${REGISTRY.host}:${REGISTRY.port}` } };
