// The engine cannot tell a proxy from its target, which `util.types.isProxy` must, so each is noted as it is made.

export const proxies = new WeakSet<object>();

globalThis.Proxy = new Proxy(Proxy, {
  construct(kind, [target, handler]): object {
    const proxy = new kind(target, handler);
    proxies.add(proxy);
    return proxy;
  },
});
