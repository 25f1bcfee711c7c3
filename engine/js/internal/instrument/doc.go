// Package instrument decides what a piece of loaded code is, and gets it counted in
// the file that the user wrote. It knows files, source maps and compilers. It leaves
// grammar to package syntax and sites to package rewrite, and knows no process.
//
// A runtime may be about to compile one of four things:
//
//   - A file as it is on disk, perhaps inside a wrapper. That is rewritten directly.
//   - A compiler's output, with a source map. Its points are matched to those of the
//     originals, and only the matches get sites.
//   - TypeScript or JSX that it cannot run. That is rewritten, and then transpiled.
//   - Anything else. That runs unchanged, and is listed as skipped.
package instrument
