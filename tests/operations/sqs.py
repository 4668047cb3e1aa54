"""Lambda's event source mapping: it hands the messages of moto's SQS to a function."""

import threading
from collections.abc import Callable
from typing import Any

from harness import FunctionError, Json

Consumer = Callable[[Json], Json]


class Queue:
    """A queue with its dead-letter queue. A failed message is hidden for `retry_seconds`."""

    def __init__(self, sqs: Any, name: str, retry_seconds: int = 0) -> None:
        self.sqs, self._retry_seconds = sqs, retry_seconds
        self.dead_letters = sqs.create_queue(QueueName=f"{name}-dead")["QueueUrl"]
        found = sqs.get_queue_attributes(QueueUrl=self.dead_letters, AttributeNames=["QueueArn"])
        redrive = (
            f'{{"deadLetterTargetArn": "{found["Attributes"]["QueueArn"]}", "maxReceiveCount": 5}}'
        )
        self.url = sqs.create_queue(QueueName=name, Attributes={"RedrivePolicy": redrive})[
            "QueueUrl"
        ]
        self.delivered: list[str] = []
        self._stop = threading.Event()
        self._thread: threading.Thread | None = None

    def environment(self) -> dict[str, str]:
        return {
            "ADMISSION_QUEUE_URL": self.url,
            "ADMISSION_DEAD_LETTER_QUEUE_URL": self.dead_letters,
        }

    def size(self, url: str | None = None) -> int:
        """With the messages that are delayed, or being handled."""
        found = self.sqs.get_queue_attributes(QueueUrl=url or self.url, AttributeNames=["All"])
        counts = found["Attributes"].items()
        return sum(int(it) for name, it in counts if name.startswith("ApproximateNumberOfMessages"))

    def take(self) -> list[str]:
        """The bodies of the messages that are due, which nothing else will get."""
        found = self.sqs.receive_message(QueueUrl=self.url, MaxNumberOfMessages=10)
        for message in found.get("Messages", []):
            self.sqs.delete_message(QueueUrl=self.url, ReceiptHandle=message["ReceiptHandle"])
        return [it["Body"] for it in found.get("Messages", [])]

    def start(self, consumer: Consumer) -> None:
        self._stop.clear()
        self._thread = threading.Thread(target=self._poll, args=[consumer], daemon=True)
        self._thread.start()

    def stop(self) -> None:
        self._stop.set()
        if self._thread:
            self._thread.join()

    def _poll(self, consumer: Consumer) -> None:
        while not self._stop.is_set():
            messages = self.sqs.receive_message(QueueUrl=self.url).get("Messages", [])
            for message in messages:
                self._deliver(message, consumer)
            self._stop.wait(0 if messages else 0.1)

    def _deliver(self, message: Json, consumer: Consumer) -> None:
        self.delivered.append(message["Body"])
        record = {"messageId": message["MessageId"], "body": message["Body"]}
        receipt = {"QueueUrl": self.url, "ReceiptHandle": message["ReceiptHandle"]}
        try:
            is_done = consumer({"Records": [record]}).get("batchItemFailures") == []
        except FunctionError:
            is_done = False
        if is_done:
            self.sqs.delete_message(**receipt)
        else:
            self.sqs.change_message_visibility(**receipt, VisibilityTimeout=self._retry_seconds)
