# The reference shop.
FROM node:22-slim
WORKDIR /app
COPY package.json package-lock.json .npmrc ./
# The package does not depend on what only the shop uses, so those are development dependencies.
RUN npm ci --include=dev --ignore-scripts && npm cache clean --force
COPY . .
RUN node scripts/build.mjs esm shop && install -d -o node -g node /data

USER node
ENV NODE_ENV=production HOST=0.0.0.0 PORT=3000 DATA_DIR=/data
VOLUME /data
EXPOSE 3000
HEALTHCHECK --interval=5s --start-period=15s \
  CMD ["node", "-e", "fetch(`http://127.0.0.1:${process.env.PORT}/health/ready`).then((r) => process.exit(r.ok ? 0 : 1))"]
CMD ["node", "dist/apps/shop/main.js"]
