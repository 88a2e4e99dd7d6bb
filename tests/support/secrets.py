"""A made-up secret in the forms that logs give it. It is put together here, so that no scanner sees one."""

import gzip

from support.sandbox import tree_bytes

SECRET = "".join(f"{letter}{letter.upper()}{number % 10}" for number, letter in enumerate("qwertyuiopas"))
FORMS = {
    "export": f"+ export WANDB_API_KEY={SECRET}",
    "declare": f'declare -x NGC_API_KEY="{SECRET}"',
    "glued name": f"PGPASSWORD={SECRET}",
    "name with a suffix": f"HF_TOKEN_READ={SECRET}",
    "any key": f"OPENAI_KEY={SECRET}",
    "aws": f"AWS_SECRET_ACCESS_KEY={SECRET}",
    "ampersand": f"DB_PASSWORD=ab&{SECRET}",
    "coloured name": f"\x1b[33mWANDB_API_KEY\x1b[0m=\x1b[35m{SECRET}\x1b[0m",
    "dotted row": f"  wandb_api_key ...................... {SECRET}",
    "python dict": f"{{'api_key': '{SECRET}'}}",
    "camel case": f'{{"accessToken": "{SECRET}"}}',
    "pascal case": f'{{"SecretAccessKey": "{SECRET}"}}',
    "flag": f"run.py --hf_token {SECRET}",
    "bridge flag": f"run_script.py -hf {SECRET} -m llama",
    "docker": f"+ docker login -u me -p {SECRET} registry.example.com",
    "curl": f"+ curl -u me:{SECRET} https://example.com",
    "wandb": f"+ wandb login {SECRET}",
    "netrc": f"machine example.com login me password {SECRET}",
    "bearer": f"Authorization: Bearer {SECRET}",
    "other scheme": f"Authorization: Token {SECRET}",
    "password in an address": f"https://me:{SECRET}@example.com/repo",
    "password with @ and /": f"postgresql://ml:Xy7@{SECRET[:18]}/{SECRET[18:]}@db.example.com/ml",
    "the same, on a short host": f"postgresql://ml:Xy7@{SECRET[:18]}/{SECRET[18:]}@db:5432/ml",
    "token as user": f"git clone https://{SECRET}@example.com/repo.git",
    "sas address": f"https://blob.example.com/d?sv=2024&sig={SECRET}",
    "s3 address": f"https://s3.example.com/d?X-Amz-Signature={SECRET}",
    "webhook": f"posting to https://hooks.example.com/services/T0/B0/{SECRET}",
    "hugging face": f"using hf_{SECRET}",
    "coloured token": f"it is \x1b[32mhf_{SECRET}\x1b[0m",
    "after an escape": f"b'ok\\nhf_{SECRET}'",
    "github": f"using ghp_{SECRET}",
    "openai": f"using sk-{SECRET}",
}


def kept_in(project, *folders):
    """The text of every file in these folders, compressed or not."""
    files = [item for folder in folders for item in tree_bytes(project.root / folder).items()]
    texts = (gzip.decompress(data) if name.endswith(".gz") else data for name, data in files)
    return b"".join(texts).decode(errors="replace")
