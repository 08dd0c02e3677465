// The theme follows the system's until the viewer picks the other.

const key = 'fairlead.theme';
const button = document.getElementById('theme');
const systemIsDark = matchMedia('(prefers-color-scheme: dark)');
const system = () => (systemIsDark.matches ? 'dark' : 'light');
const current = () => localStorage.getItem(key) ?? system();

function apply() {
  document.documentElement.dataset.theme = current();
  button.textContent = current() === 'dark' ? 'Light theme' : 'Dark theme';
}

button.onclick = () => {
  const other = current() === 'dark' ? 'light' : 'dark';
  if (other === system()) localStorage.removeItem(key);
  else localStorage.setItem(key, other);
  apply();
};
systemIsDark.onchange = apply;
apply();
