// What a secret looks like, for the page and the server alike: `src/canvas/secret.rs` reads these
// patterns from this file. They keep to what both regex engines take the same way.

/**
 * Tried on a name's words, in lower case with a space around each. Some words may end a longer one,
 * as in `hftoken`. A lone `key` mostly names an entry of a table, so it needs something before it.
 */
export const SECRET_NAME =
  /(password|passwd|passwort|secret|token|apikey|privatekey|credentials?) | (passphrase|secrets|cookies?|authorization|bearer|contraseña|senha|mot de passe|пароль|токен|(api|access|private|auth|license) key|api (ключ|schlüssel)|(ключ|clé|clave|chave) api) |([^ ] |[^ -~])keys? $|密钥|秘钥|密鑰|金鑰|密码|密碼|令牌|パスワード|トークン|シークレット|api ?(キー|키)|비밀번호|토큰/u;

/** The keys of well-known services. The first group is what comes before one. */
export const KEY_SHAPE =
  /(^|[^A-Za-z0-9_])((?:sk|xai|xox[abpr])-[A-Za-z0-9_-]{0,200}?[A-Za-z0-9]{20}[A-Za-z0-9_-]*|(?:hf|r8|gsk|sk|gh[oprsu])_[A-Za-z0-9]{20,}|comfyui-[0-9a-f]{40,}|github_pat_[A-Za-z0-9_]{40,}|AIza[A-Za-z0-9_-]{35}|AKIA[A-Z0-9]{16}|eyJ[A-Za-z0-9_-]{8,1000}\.eyJ[A-Za-z0-9_.-]{20,}|-----BEGIN [A-Z ]{0,20}PRIVATE KEY-----[^-]*)/gu;

/** ComfyUI's own socket types that hold no text. A pack's own type, such as `API_KEY`, may. */
export const TEXTLESS_TYPE =
  /^(INT|FLOAT|BOOLEAN|COMBO|IMAGE|MASK|LATENT|AUDIO|VIDEO|MODEL|CLIP|VAE|CONDITIONING)$/u;

const WORD_BREAKS =
  /[^\p{Alphabetic}\p{N}]+|(?<=\p{Ll})(?=\p{Lu})|(?<=\p{Alphabetic})(?=\p{Lu}\p{Ll})|(?<=\p{Alphabetic})(?=\p{N})|(?<=\p{N})(?=\p{Alphabetic})/gu;

const verdicts = new Map<string, boolean>();

export function isSecretName(name: string): boolean {
  let verdict = verdicts.get(name);
  if (verdict === undefined) {
    verdict = SECRET_NAME.test(` ${name.replace(WORD_BREAKS, " ").toLowerCase().trim()} `);
    verdicts.set(name, verdict);
  }
  return verdict;
}

export function holdsKey(text: string): boolean {
  return text.search(KEY_SHAPE) >= 0;
}

export function withoutKeys(text: string, marker: string): string {
  return text.replace(KEY_SHAPE, `$1${marker}`);
}
