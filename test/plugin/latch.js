/** A promise with an `open` method, which resolves it. */
export function latch() {
  let open;
  const opened = new Promise((resolve) => (open = resolve));
  return Object.assign(opened, { open });
}
