// What the page shows is in its address, after the #, so that it can be reloaded and passed on.

/** @param {string} name */
export const parameter = (name) => new URLSearchParams(location.hash.slice(1)).get(name) ?? "";

/** @param {Record<string, string>} parameters */
export const linkTo = (parameters) => `#${new URLSearchParams(Object.entries(parameters).filter(([, value]) => value))}`;
