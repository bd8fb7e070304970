"""hf://. The Hub's own client lists and commits; the files themselves come over HTTP like any other."""

from collections.abc import Callable
from functools import cached_property
from typing import Any, BinaryIO

import requests

from reducer.errors import ReducerError
from reducer.runtime.extras import missing_extra
from reducer.storage.store import Entry, Store
from reducer.storage.web import Auth, WebStore, transient

try:
    from huggingface_hub import HfApi, HfFileSystem
    from huggingface_hub.errors import HfHubHTTPError
    from huggingface_hub.utils import build_hf_headers, disable_progress_bars
except ImportError:
    raise missing_extra("hf://", "hf") from None


class HubStore(WebStore):
    lists = True
    remedy = "Check the name, and for a private or gated repository set HF_TOKEN."
    is_taken = Store.is_taken

    @property
    def _token(self) -> str | None:
        user, password = self.url.user_and_password
        return password or user or None

    @cached_property
    def _files(self) -> HfFileSystem:
        return HfFileSystem(token=self._token, skip_instance_cache=True)

    @cached_property
    def _headers(self) -> dict[str, str]:
        return build_hf_headers(token=self._token)

    def authorization(self) -> Auth:
        def sign(request: requests.PreparedRequest) -> requests.PreparedRequest:
            request.headers.update(self._headers)
            return request

        return sign

    def _asked[Result](self, question: Callable[[], Result]) -> Result:
        """The client waits out a rate limit in only some of its calls."""

        def attempt() -> Result:
            try:
                return question()
            except HfHubHTTPError as error:
                answer = error.response
                raise transient(answer.status_code, answer.reason_phrase, answer.headers) or error from None

        return self.retried(attempt)

    def address_of(self, entry: Entry) -> str:
        return self._asked(lambda: self._files.url(entry.path))

    def find(self, path: str) -> Entry | None:
        self._asked(lambda: self._files.resolve_path(path))  # A missing or private repository is no absent file.
        try:
            return _entry(self._asked(lambda: self._files.info(path)))
        except FileNotFoundError:
            return None

    def listing(self, folder: str, recursive: bool) -> list[Entry]:
        found: Any = self._asked(lambda: self._files.find(folder, None if recursive else 1, withdirs=True, detail=True))
        return [_entry(info) for info in found.values() if info["name"] != folder]

    def upload(self, file: BinaryIO, path: str) -> None:
        place: Any = self._files.resolve_path(path)
        if not hasattr(place, "repo_id"):
            raise ReducerError(f"{self.name_of(path)} is in a bucket.", "Name a file in a repository.")
        with disable_progress_bars():
            HfApi(token=self._token).upload_file(
                path_or_fileobj=file,
                path_in_repo=place.path_in_repo,
                repo_id=place.repo_id,
                repo_type=place.repo_type,
                revision=place.revision,
            )


def _entry(info: dict[str, Any]) -> Entry:
    return Entry(info["name"], info["size"], is_folder=info["type"] == "directory")
