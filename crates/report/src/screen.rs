//! Where the text for people goes: lines that stay and, on a terminal, a live area below them.

use std::io::{self, Write};
use std::sync::mpsc::{self, RecvTimeoutError, Sender};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::thread;
use std::time::{Duration, Instant};

use console::Term;

use crate::progress::Progress;
use crate::text;
use crate::theme::{Theme, Tone};

const REDRAW_PERIOD: Duration = Duration::from_millis(125);
/// Without a terminal, a status is printed at most this often.
const STATUS_PERIOD: Duration = Duration::from_secs(5);

pub struct Screen {
    pub theme: Theme,
    state: Arc<Mutex<State>>,
    /// Dropping this stops the thread that redraws.
    _ticking: Sender<()>,
}

struct State {
    out: Box<dyn Write + Send>,
    /// Present if there is a live area.
    terminal: Option<Term>,
    theme: Theme,
    status: Option<Status>,
    progress: Option<Progress>,
    /// The live area as it was last drawn.
    drawn: String,
}

struct Status {
    text: String,
    /// When the live line appeared, or the plain one was printed.
    since: Instant,
}

impl Screen {
    pub fn stdout() -> Self {
        Self::on(Term::stdout(), console::colors_enabled())
    }

    pub fn stderr() -> Self {
        Self::on(Term::stderr(), console::colors_enabled_stderr())
    }

    fn on(stream: Term, colour: bool) -> Self {
        let terminal = (stream.is_term() && !console::is_dumb()).then(|| stream.clone());
        Self::new(Box::new(stream), terminal, Theme { colour })
    }

    pub fn new(out: Box<dyn Write + Send>, terminal: Option<Term>, theme: Theme) -> Self {
        let state = Arc::new(Mutex::new(State {
            out,
            terminal,
            theme,
            status: None,
            progress: None,
            drawn: String::new(),
        }));
        let (ticking, stopped) = mpsc::channel();
        let shared = Arc::clone(&state);
        thread::spawn(move || {
            while stopped.recv_timeout(REDRAW_PERIOD) == Err(RecvTimeoutError::Timeout) {
                lock(&shared).tick();
            }
        });
        Self {
            theme,
            state,
            _ticking: ticking,
        }
    }

    pub fn is_live(&self) -> bool {
        lock(&self.state).terminal.is_some()
    }

    /// Prints whole lines that stay.
    pub fn print(&self, page: &str) {
        if !page.is_empty() {
            lock(&self.state).print(page);
        }
    }

    pub fn status(&self, text: String) {
        let mut state = lock(&self.state);
        let live = state.terminal.is_some();
        match &mut state.status {
            Some(status) if live => status.text = text,
            Some(status) if status.text == text || status.since.elapsed() < STATUS_PERIOD => {}
            _ => {
                let line = self.theme.row(Tone::Neutral, "Building", &text);
                let since = Instant::now();
                state.status = Some(Status { text, since });
                state.print(if live { "" } else { &line });
            }
        }
    }

    /// Replaces the live area.
    pub fn show(&self, progress: Option<Progress>) {
        let mut state = lock(&self.state);
        state.status = None;
        state.progress = progress;
        state.print("");
    }

    /// The change shows at the next redraw, so that its cost does not grow with the rate of events.
    pub fn update(&self, change: impl FnOnce(&mut Progress)) {
        lock(&self.state).progress.as_mut().map(change);
    }
}

impl Drop for Screen {
    fn drop(&mut self) {
        self.show(None);
    }
}

fn lock(state: &Mutex<State>) -> MutexGuard<'_, State> {
    state.lock().unwrap_or_else(PoisonError::into_inner)
}

impl State {
    fn tick(&mut self) {
        let notices = match (&self.terminal, &mut self.progress) {
            (None, Some(progress)) => progress.slow_notices(self.theme, Instant::now()),
            _ => String::new(),
        };
        self.print(&notices);
    }

    /// Erases the live area, prints `page` and draws the area again, in one write against flicker.
    fn print(&mut self, page: &str) {
        let live = self.live_area();
        if page.is_empty() && live == self.drawn {
            return;
        }
        let erase = match self.drawn.lines().count() {
            0 => String::new(),
            rows => format!("\r\x1b[{rows}A\x1b[J"),
        };
        // A reader that has gone away must not stop the tests or their reports.
        let _ = write_all(&mut self.out, &format!("{erase}{page}{live}"));
        self.drawn = live;
    }

    fn live_area(&self) -> String {
        let Some(terminal) = &self.terminal else {
            return String::new();
        };
        let (rows, columns) = terminal.size();
        // Some terminals wrap as soon as the last column is written.
        let columns = usize::from(columns).saturating_sub(1);
        let area = match (&self.progress, &self.status) {
            (Some(progress), _) => progress.draw(self.theme, rows.into(), columns, Instant::now()),
            (None, Some(status)) => {
                let time = text::whole_seconds(status.since.elapsed());
                let text = format_args!("[{time:>8}] {}", status.text);
                self.theme.row(Tone::Neutral, "Building", text)
            }
            (None, None) => String::new(),
        };
        let fit = |line| console::truncate_str(line, columns, "…").into_owned() + "\n";
        area.lines().map(fit).collect()
    }
}

fn write_all(out: &mut dyn Write, text: &str) -> io::Result<()> {
    out.write_all(text.as_bytes())?;
    out.flush()
}

/// Writes what a program may read. A closed pipe is the reader's choice, and no error.
pub fn write_document(out: &mut dyn Write, document: &str) -> crate::Result<()> {
    match write_all(out, document) {
        Err(cause) if cause.kind() != io::ErrorKind::BrokenPipe => Err(crate::Error::Output(cause)),
        _ => Ok(()),
    }
}
