import { useChat } from '@ai-sdk/react';
import { generateId } from 'ai';
import { useEffect } from 'react';
import { createRoot } from 'react-dom/client';

const RECONNECT_DELAY_MS = 500;

function Chat({ id, savedMessages }) {
  const { messages, sendMessage, resumeStream, status, error } = useChat({
    id,
    messages: savedMessages,
    resume: true,
  });
  // `fetch` reports a lost connection as a TypeError. Any server can resume the answer.
  const isDisconnected = error instanceof TypeError;
  useEffect(() => {
    if (!isDisconnected) return undefined;
    const timer = setTimeout(resumeStream, RECONNECT_DELAY_MS);
    return () => clearTimeout(timer);
  }, [error, isDisconnected, resumeStream]);
  const isAnswering = status === 'submitted' || status === 'streaming' || isDisconnected;

  return (
    <>
      <ol data-status={status}>
        {messages.map((message) => (
          <li key={message.id} className={message.role}>
            {message.parts.map((part) => (part.type === 'text' ? part.text : '')).join('')}
          </li>
        ))}
      </ol>
      {error && <p role="alert">{isDisconnected ? 'Reconnecting…' : error.message}</p>}
      <form action={(form) => void sendMessage({ text: form.get('question') })}>
        <input
          name="question"
          aria-label="Question"
          placeholder="Why are there two tides a day?"
          autoComplete="off"
          required
        />
        <button disabled={isAnswering}>Send</button>
        <button
          type="button"
          disabled={!isAnswering}
          onClick={() => fetch(`/api/chat/${id}/stop`, { method: 'POST' })}
        >
          Stop
        </button>
      </form>
    </>
  );
}

// The chat's ID is in the URL, so a reload or a second tab shows the same chat.
if (!/^#\w+$/.test(location.hash)) history.replaceState(null, '', `#${generateId()}`);
const id = location.hash.slice(1);
const savedMessages = await (await fetch(`/api/chat/${id}`)).json();
createRoot(document.querySelector('main')).render(<Chat id={id} savedMessages={savedMessages} />);
