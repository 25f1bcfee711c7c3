// Usage: node compile.mjs TOOL FILE. Prints what a test runner would make of the file.
import { readFileSync } from "node:fs";
import { dirname } from "node:path";

const linked = (code, map) => `${code}\n//# sourceMappingURL=data:application/json;base64,${Buffer.from(JSON.stringify(map)).toString("base64")}\n`;

const tools = {
  async jest(file) {
    const { createTransformer } = await import("babel-jest");
    const config = { cwd: dirname(file), rootDir: dirname(file) };
    return createTransformer({ sourceMaps: "inline" }).process(readFileSync(file, "utf8"), file, { config }).code;
  },

  async "jest --coverage"(file) {
    const { createTransformer } = await import("babel-jest");
    const config = { cwd: dirname(file), rootDir: dirname(file) };
    return createTransformer({ sourceMaps: "inline" }).process(readFileSync(file, "utf8"), file, { config, instrument: true }).code;
  },

  async nyc(file, produceSourceMap = true) {
    const { createInstrumenter } = await import("istanbul-lib-instrument");
    const instrumenter = createInstrumenter({ compact: true, preserveComments: true, produceSourceMap });
    const code = instrumenter.instrumentSync(readFileSync(file, "utf8"), file);
    return produceSourceMap ? linked(code, instrumenter.lastSourceMap()) : code;
  },

  "nyc without a map": (file) => tools.nyc(file, false),

  async vite(file) {
    const { createServer } = await import("vite");
    const server = await createServer({
      root: dirname(file),
      configFile: false,
      logLevel: "silent",
      server: { middlewareMode: true, ws: false, watch: null },
      optimizeDeps: { noDiscovery: true },
    });
    const { code, map } = await server.environments.ssr.transformRequest(file);
    await server.close();
    return linked(code, map);
  },
};

const [tool, file] = process.argv.slice(2);
process.stdout.write(await tools[tool](file));
