// Stands in for an auth plugin that repeats a refused request by itself, with no hook in between.
async function fetchAgain(response, again) {
  if (response.status !== 429) return response;
  await new Promise((resolve) => setTimeout(resolve, 200));
  return again();
}

export default {
  id: "retrying",
  server: async () => ({
    config: async ({ provider }) => {
      for (const { options } of Object.values(provider)) options.fetch = async (...call) => fetchAgain(await fetch(...call), () => fetch(...call));
    },
  }),
  setup: async ({ session }) => {
    const copies = new WeakMap();
    await session?.hook("http.request", ({ request }) => void copies.set(request, request.clone()));
    await session?.hook("http.response", async (event) => {
      event.response = await fetchAgain(event.response, () => fetch(copies.get(event.request)));
    });
  },
};
