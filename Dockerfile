# Temporal's native core needs glibc, which rules out Alpine.
FROM node:20-bookworm-slim AS build
WORKDIR /opt/decant
COPY . .
RUN npm ci && npm prune --omit=dev --ignore-scripts
# Temporal's package has its native library for five platforms, and that library's source.
RUN cd node_modules/@temporalio/core-bridge && rm -r sdk-core \
  && find releases -mindepth 1 -maxdepth 1 ! -name "$(node -p "require('./common').getPrebuiltTargetName()")" -exec rm -r {} +

# It has no Java. docs/jdbc.md shows how to add a JDK and a driver, for Oracle or SQL Server.
FROM node:20-bookworm-slim
# The native core trusts the system's certificates, which the slim image lacks.
RUN apt-get update && apt-get install -y --no-install-recommends ca-certificates bzip2 lzop xz-utils libgssapi-krb5-2 && rm -rf /var/lib/apt/lists/*
WORKDIR /opt/decant
COPY --from=build /opt/decant/package.json /opt/decant/LICENSE ./
COPY --from=build /opt/decant/node_modules node_modules
COPY --from=build /opt/decant/dist dist
RUN chmod +x dist/cli/main.js && ln -s /opt/decant/dist/cli/main.js /usr/local/bin/decant
USER node
WORKDIR /home/node
ENTRYPOINT ["decant"]
