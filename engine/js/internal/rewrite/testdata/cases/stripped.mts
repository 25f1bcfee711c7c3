type Pick1<T> = T extends [infer U extends string] ? U : never
declare const absent: { a?: () => void };
function id<T>(x: T): T;
function id<const T,>(x: T, y: number = 1 as number): T { return x } // want: default 3 0
abstract class Box<in out T> implements Object {
  abstract area?(): number;
  [key: string]: unknown;
  private readonly size?: number = id<number>(1) < 2 ? 1 : 0; // want: conditional 1 0
}
class Square extends Box<Array<Array<string>>> { area(): number { return this.m?.<1>()! ?? 4 } } // want: optional 0 1; nullish 1 0
const pick = (a?: boolean) => a ? (b: number): number => b : (c = 2): (() => void) => () => {}; // want: conditional 1 0; default 0 0
let late!: (() => void) | undefined;
late! ??= (() => {}) satisfies object; // want: nullish-assign 1 0
try { throw {} } catch ({ code = 7 }: any) { console.log(code) } // want: try 1 0; default 1 0
export const { wide = 1 < 2 && 3 > (2) }: { wide?: boolean } = id({}); // want: default 1 0; and 1 0
console.log(new Square().area(), pick(true)(1), late.name, wide, id(null as any)?.x as string); // want: optional 0 1
