// Usage: node compile.mjs TOOL FILE. Prints what a test runner would make of the file.
import { readFileSync } from "node:fs";
import { dirname } from "node:path";

const tools = {
  async jest(file) {
    const { createTransformer } = await import("babel-jest");
    const config = { cwd: dirname(file), rootDir: dirname(file) };
    return createTransformer({ sourceMaps: "inline" }).process(readFileSync(file, "utf8"), file, { config }).code;
  },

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
    return `${code}\n//# sourceMappingURL=data:application/json;base64,${Buffer.from(JSON.stringify(map)).toString("base64")}\n`;
  },
};

const [tool, file] = process.argv.slice(2);
process.stdout.write(await tools[tool](file));
