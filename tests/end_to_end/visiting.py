def sign_up(browser, service, name, **context):
    page = browser.new_context(base_url=service.url, **context).new_page()
    page.goto("/accounts/signup/")
    page.get_by_label("Username").fill(name)
    for field in ("password1", "password2"):
        page.fill(f"[name={field}]", "lip-reader-9")
    page.keyboard.press("Enter")
    page.wait_for_url(service.url + "/")
    return page


def send_form(page, challenge, path):
    page.goto(f"/challenges/{challenge}/tracks/main/")
    page.get_by_role("link", name="Submit", exact=True).click()
    page.get_by_label("Transcripts").set_input_files(path)
    page.get_by_role("button", name="Submit for scoring").click()


def log_in(browser, service, name, password, **context):
    page = browser.new_context(base_url=service.url, **context).new_page()
    page.goto("/accounts/login/")
    page.get_by_label("Username").fill(name)
    page.get_by_label("Password").fill(password)
    press(page, "Log in")
    return page


def follow(page, *links):
    for link in links:
        with page.expect_navigation():
            page.get_by_role("link", name=link, exact=True).last.click()


def press(page, button, row=None):
    """Sends a form, and waits for the page that answers it."""
    place = page.get_by_role("row").filter(has_text=row) if row else page
    with page.expect_navigation():
        place.get_by_role("button", name=button, exact=True).click()


def fill_in(page, answers):
    """By label. True ticks a box."""
    for label, answer in answers.items():
        field = page.get_by_label(label, exact=True)
        field.check() if answer is True else field.fill(answer)


def ranking(page):
    """The rank, system, team and score in each row of the board that is open."""
    score = "[...row.cells[3].childNodes].findLast(node => node.nodeType == Node.TEXT_NODE)"
    cells = f"row => [row.cells[1], ...row.cells[2].querySelectorAll('a, small'), {score}]"
    rows = page.locator("#board tbody tr").evaluate_all(
        f"rows => rows.map({cells}).map(cells => cells.map(cell => cell.textContent.trim()))"
    )
    return [tuple(row) for row in rows]
