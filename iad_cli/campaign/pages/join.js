document.querySelector("form").addEventListener("submit", async (event) => {
  event.preventDefault();
  const response = await fetch("join", {
    method: "POST",
    headers: { "Content-Type": "application/json" },
    body: JSON.stringify({ name: event.target.elements.name.value }),
  });
  const reply = await response.json();
  if (response.ok) location.assign(reply.link);
  else document.querySelector("[role=alert]").textContent = reply.detail;
});
