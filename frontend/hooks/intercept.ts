type Method = (...args: never[]) => unknown;
type MethodOf<T, K extends keyof T> = Extract<T[K], Method>;

/** Routes every call of a method through `wrapper`, which decides when to `proceed` with it. */
export function intercept<T, K extends keyof T>(
  owner: T,
  name: K,
  wrapper: (
    proceed: () => ReturnType<MethodOf<T, K>>,
    self: T,
    ...args: Parameters<MethodOf<T, K>>
  ) => ReturnType<MethodOf<T, K>>,
): void {
  const original = owner[name] as MethodOf<T, K>;
  owner[name] = function (this: T, ...args: Parameters<MethodOf<T, K>>) {
    return wrapper(() => Reflect.apply(original, this, args), this, ...args);
  } as T[K];
}
