for (const button of document.querySelectorAll("[data-plays]")) {
  button.addEventListener("click", () => {
    for (const player of document.querySelectorAll("audio, video")) player.pause();
    const player = document.getElementById(button.dataset.plays);
    player.currentTime = 0;
    player.play();
  });
}

document.addEventListener("keydown", (event) => {
  // A key that is held down must not vote on clips unheard.
  if (event.repeat || event.ctrlKey || event.metaKey || event.altKey) return;
  // With a Chinese input method on, only the key's place is known.
  const letter = event.key.length === 1 ? event.key.toUpperCase() : event.code.replace("Key", "");
  document.querySelector(`[aria-keyshortcuts="${CSS.escape(letter)}"]`)?.click();
});
