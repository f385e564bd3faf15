/** Gives an object members that are made when first read, so that the object itself can be made in the build. */
export function defineLazily<T extends object>(target: T, makers: { [K in keyof T]?: () => T[K] }): void {
  for (const [name, make] of Object.entries(makers) as [string, () => unknown][]) {
    const set = (value: unknown): void => void Reflect.defineProperty(target, name, { value, writable: true });
    const get = (): unknown => {
      const value = make();
      set(value);
      return value;
    };
    Object.defineProperty(target, name, { get, set, enumerable: true, configurable: true });
  }
}
