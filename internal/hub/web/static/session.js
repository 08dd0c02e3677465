// The viewer's token. It lasts as long as the tab, and is sent only in the Authorization header, never in a cookie.

const key = 'fairlead.token';

export const token = () => sessionStorage.getItem(key);

// Why the last session ended, for the sign-in page.
export let ending = '';

export function signIn(value) {
  ending = '';
  sessionStorage.setItem(key, value);
  dispatchEvent(new Event('session'));
}

export function signOut(why = '') {
  ending = why;
  sessionStorage.removeItem(key);
  dispatchEvent(new Event('session'));
}

// A link may bring a token. Replacing the entry takes it out of the address bar and the tab's history.
function takeFromLink() {
  const given = new URLSearchParams(location.hash.slice(1)).get('token');
  if (given !== null) {
    history.replaceState(null, '', '#/');
    signIn(given);
  }
}

takeFromLink();
addEventListener('hashchange', takeFromLink);
