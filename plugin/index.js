export default { id: "opencode-capsvc" };
