// Takes model requests past the process's fetch, as a provider with a transport of its own does.
const ownFetch = globalThis.Bun.fetch;

export default {
  id: "unseen",
  server: async () => ({
    config: async ({ provider }) => {
      for (const { options } of Object.values(provider)) options.fetch = ownFetch;
    },
  }),
  // 2.x's own providers do so anyway.
  setup: async () => {},
};
