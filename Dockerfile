# Wakeless's own image: the controller, and the containers that move artifacts and run executor tasks.
#
#   docker build -t wakeless .
#   docker build -t wakeless --build-arg BUNDLE=prebuilt .    takes dist/ as it is, after `npm run build`

# Any image with Node 20.19 or later. Unless it has git already, it must be Debian or Ubuntu.
ARG BASE=node:22-bookworm-slim
ARG BUNDLE=built

FROM ${BASE} AS built
WORKDIR /source
COPY package.json package-lock.json ./
RUN npm ci --ignore-scripts --no-audit --no-fund
COPY tsconfig.json ./
COPY scripts scripts
COPY src src
RUN npx tsx scripts/build.ts /bundle

FROM scratch AS prebuilt
COPY dist /bundle

FROM ${BUNDLE} AS bundle

FROM ${BASE}
# Their keys, as seen at build time, are trusted by git artifacts that use ssh.
ARG SSH_HOSTS="github.com gitlab.com bitbucket.org ssh.dev.azure.com"
# nss_wrapper lets ssh run under whatever UID a pod is given.
RUN set -e; \
    if ! command -v git >/dev/null; then \
      apt-get update; \
      apt-get install -y --no-install-recommends ca-certificates git libnss-wrapper openssh-client; \
      rm -rf /var/lib/apt/lists/*; \
    fi; \
    if [ -n "$SSH_HOSTS" ]; then ssh-keyscan $SSH_HOSTS >>/etc/ssh/ssh_known_hosts || echo "no ssh host keys" >&2; fi; \
    mkdir -p /opt/wakeless /usr/local/bin; \
    printf '#!/bin/sh\nexec node /opt/wakeless/wakeless.js "$@"\n' >/usr/local/bin/wakeless; \
    chmod 755 /usr/local/bin/wakeless
# A container starts only once, and its /tmp may be a step's volume.
ENV NODE_DISABLE_COMPILE_CACHE=1
USER 65532:65532
ENTRYPOINT ["wakeless"]
CMD ["--help"]
# Last, so that a new bundle reuses every step above.
COPY --from=bundle /bundle /opt/wakeless
