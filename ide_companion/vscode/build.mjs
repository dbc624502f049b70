// Bundles the extension and its web view into dist/, with the licences of the libraries that went in.
import { createHash } from "node:crypto";
import { readdir, readFile, rm, writeFile } from "node:fs/promises";
import { build } from "esbuild";

const common = { bundle: true, minify: true, metafile: true, outdir: "dist", logLevel: "warning" };

await rm("dist", { recursive: true, force: true });
const results = await Promise.all([
  build({ ...common, entryPoints: ["src/extension.ts"], platform: "node", target: "node20", external: ["vscode"] }),
  build({ ...common, entryPoints: { webview: "src/webview/main.tsx" }, target: "es2022", loader: { ".ttf": "file" } }),
]);

const inputs = results.flatMap((result) => Object.keys(result.metafile.inputs));
const libraries = new Set(inputs.flatMap((input) => input.match(/^.*node_modules\/(?:@[^/]+\/)?[^/]+/) ?? []));
const notices = [];
for (const library of [...libraries].sort()) {
  for (const name of (await readdir(library)).filter((name) => /^(licen[sc]e|notice)/i.test(name))) {
    notices.push(`== ${library.replace(/.*node_modules\//, "")}\n\n${await readFile(`${library}/${name}`, "utf8")}`);
  }
}
await writeFile("dist/NOTICES.txt", notices.join("\n"));

// By this `acp-server setup vscode` knows a package that was built from other sources than those beside it.
const inSrc = (await readdir("src", { recursive: true })).map((name) => `src/${name.replaceAll("\\", "/")}`);
const digest = createHash("sha256");
for (const name of [
  "package-lock.json",
  "package.json",
  ...inSrc.filter((name) => /\.(tsx?|css)$/.test(name)).sort(),
]) {
  digest.update(await readFile(name));
}
await writeFile("dist/sources.txt", digest.digest("hex"));
