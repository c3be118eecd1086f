// Node-RED with adminAuth, and its users' tokens.

/** Every user's password is "password". */
const password = '$2a$08$zZWtXTja0fB1pzD4sHCMyOCMYz2Z6dNbM6tl8sJogENOMcxWV9DN.';

const users = [
  { username: 'admin', password, permissions: '*' },
  { username: 'reader', password, permissions: 'read' },
  { username: 'stranger', password, permissions: 'inject.write' },
];

export const adminAuth = { type: 'credentials', users };

export async function tokenOf(red, username) {
  const scope = users.find((user) => user.username === username).permissions;
  const form = { client_id: 'node-red-admin', grant_type: 'password', scope, username, password: 'password' };
  const response = await fetch(`${red.url}/auth/token`, { method: 'POST', body: new URLSearchParams(form) });
  return (await response.json()).access_token;
}

export const headersOf = async (red, username) => ({ authorization: `Bearer ${await tokenOf(red, username)}` });
