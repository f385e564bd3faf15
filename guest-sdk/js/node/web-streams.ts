// `node:stream/web`, whose classes are also globals.

const names = Object.getOwnPropertyNames(globalThis).filter((name) => /Stream|QueuingStrategy/.test(name));

export default Object.fromEntries(names.map((name) => [name, Reflect.get(globalThis, name)]));
