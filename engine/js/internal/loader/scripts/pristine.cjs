// The platform's functions as they were before the program could replace them.
'use strict';

const { apply } = Reflect;
const { bind, call } = Function.prototype;

/** @type {(method: Function) => (receiver: unknown, ...args: unknown[]) => any} */
const detach = (method) => apply(bind, call, [method]);

const exec = detach(RegExp.prototype.exec);
const from = Buffer.from.bind(Buffer);
const utf8Slice = detach(Reflect.get(Buffer.prototype, 'utf8Slice'));
const { isView } = ArrayBuffer;

module.exports = {
  apply,
  /** @type {(text: string, part: string) => boolean} */
  includes: detach(String.prototype.includes),
  /** @type {(text: string, part: string) => boolean} */
  startsWith: detach(String.prototype.startsWith),
  /** @type {(text: string, part: string) => boolean} */
  endsWith: detach(String.prototype.endsWith),
  /** @type {(text: string, start: number) => string} */
  slice: detach(String.prototype.slice),
  /** @type {(pattern: RegExp, text: string) => boolean} */
  matches: (pattern, text) => exec(pattern, text) !== null,
  /** @type {(bytes: ArrayBufferLike | ArrayBufferView) => string} Keeps a BOM. */
  decode: (bytes) => utf8Slice(isView(bytes) ? bytes : from(bytes)),
  /** @type {(text: string, encoding?: BufferEncoding) => Buffer} */
  encode: (text, encoding) => from(text, encoding),
};
