/** Runs `act` while these properties of `owner` have other values. */
export function shadowed<T>(owner: object, values: Record<string, unknown>, act: () => T): T {
  const own = Object.entries(values).map(([name, value]) => {
    const descriptor = Object.getOwnPropertyDescriptor(owner, name);
    Reflect.defineProperty(owner, name, { value, configurable: true, writable: true });
    return [name, descriptor] as const;
  });
  try {
    return act();
  } finally {
    for (const [name, descriptor] of own) {
      if (descriptor) Reflect.defineProperty(owner, name, descriptor);
      else Reflect.deleteProperty(owner, name);
    }
  }
}
