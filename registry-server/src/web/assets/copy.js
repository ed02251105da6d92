// @ts-check

/**
 * Copies the text before the button. Without HTTPS there is no clipboard, so it is selected instead.
 * @param {HTMLElement} button
 * @returns {Promise<void>}
 */
async function copy(button) {
  const source = button.previousElementSibling;
  if (!source) return;
  try {
    await navigator.clipboard.writeText(source.textContent ?? "");
    button.textContent = "Copied";
  } catch {
    getSelection()?.selectAllChildren(source);
    button.textContent = "Selected";
  }
  setTimeout(() => (button.textContent = "Copy"), 1500);
}

for (const button of document.querySelectorAll("button")) {
  if (button.hasAttribute("data-copy")) {
    button.hidden = false;
    button.addEventListener("click", () => copy(button));
  }
}
